"""Copy weights, or the best ones of a run, into models/, in float16 to halve their size.

python scripts/ship_weights.py runs/physics models/physics.safetensors
"""

import sys

from deform_studio.training.weights import find_weights, read_header, read_weights, write_weights

source, destination = sys.argv[1:]
state, description = read_weights(source)
halved = {name: values.half() if values.ndim > 1 else values for name, values in state.items()}
write_weights(destination, halved, description, read_header(find_weights(source))["training"])
