"""What each training curve measures, and which way it should go."""

from deform_studio.document.train.run_watch import CurveKey

SUMMARY = (
    "Losses should fall. Held-out curves are measured on shapes that training never sees, and the "
    "lowest held-out loss marks the best weights. If it rises while the training loss falls, the "
    "model is overfitting. Point at a chart to see what it measures."
)
_CHAMFER = "Chamfer distance ×1000 from the answer to the truth"
_LOWER_IS_BETTER = {
    "loss": "All the losses together, on the batches that the model learns from",
    "validation": "The loss on held-out shapes. Its lowest point marks the best weights",
    "chamfer": "The Chamfer distance from the answer to the truth",
    "reconstruction": f"{_CHAMFER}, for clouds of very few points",
    "sparse": f"{_CHAMFER}, for thinned scans",
    "denoising": f"{_CHAMFER}, for clouds with outliers",
    "noisy": f"{_CHAMFER}, for scanner noise",
    "off_surface": "The squared distance to the true surface, over the noise's variance",
    "uncovered": "The squared distance from the true surface, over the noise's variance",
    "implicit": "The error of the learned distance to the surface",
    "contrast": "How hard two views of one shape are to match (NT-Xent)",
    "fidelity": "The error of the predicted displacements, against finite elements",
    "equilibrium": "How far the predicted displacements are from balancing their load",
    "displacement_error": "The median relative error of the predicted displacements",
}
_OTHERS = {
    "beam_error": "Beam theory's median error. It is the figure to beat, and does not change.",
    "prompts_read": "The fraction of prompts whose task is recognised. Higher is better.",
    "labels_right": "The fraction of points that get the right label. Higher is better.",
    "parts_iou": "How well the named parts overlap the true ones, in percent. Higher is better.",
}


def explain(key: CurveKey) -> str:
    held_out, name = key
    if name in _LOWER_IS_BETTER and (held_out or "×1000" not in _LOWER_IS_BETTER[name]):
        return f"{_LOWER_IS_BETTER[name]}. Lower is better."
    if held_out:
        return _OTHERS.get(name, "A score on held-out shapes.")
    return "One term of the training loss. Lower is better."
