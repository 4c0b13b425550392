"""One encoder and the heads that teach it."""

import torch
from torch import Tensor, nn

from deform_studio.pretraining.backbones import BACKBONES, Levels, pool
from deform_studio.pretraining.decoders import DisplacementDecoder, DistanceDecoder, MeshProcessor
from deform_studio.pretraining.options import Options


class PhysicsNetwork(nn.Module):
    """Only the heads whose losses are switched on exist, so no untrained head can be used."""

    def __init__(self, options: Options, *, training: bool = False) -> None:
        """The contrastive loss's projector is only made for `training`."""
        super().__init__()
        self.options = options
        self.backbone = BACKBONES[options.backbone](options)
        self.standardise = nn.BatchNorm1d(2 * (sum(options.widths) + options.latent), affine=False)
        if options.implicit:
            self.distance = DistanceDecoder(options)
        if options.physics:
            self.mesh_processor = MeshProcessor()
            self.displacement = DisplacementDecoder(options)
        if options.contrast and training:
            width = 2 * options.decoder_width
            self.projector = nn.Sequential(
                nn.Linear(2 * options.latent, width, bias=False),
                nn.BatchNorm1d(width),
                nn.GELU(),
                nn.Linear(width, width // 4),
            )

    def descriptor(self, levels: Levels) -> Tensor:
        """Every layer pooled over the cloud, each channel standardised: (B, d)."""
        return self.standardise(torch.cat([pool(level) for level in levels], -1).float())

    def latent(self, descriptor: Tensor) -> Tensor:
        """The last layer's part of a descriptor, which is all that the heads see of a cloud."""
        return descriptor[:, -2 * self.options.latent :]

    def displace(self, meshes: dict[str, Tensor]) -> Tensor:
        """Displacements (B, N, load, xyz) of a batch of cantilevers, for a load along each axis."""
        levels = self.backbone(self.mesh_processor(meshes["nodes"], meshes["fullness"]))
        pattern, log_size = self.displacement(meshes, levels)
        return pattern * log_size.exp()[:, None, :, None]
