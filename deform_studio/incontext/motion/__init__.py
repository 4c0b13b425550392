"""The closed-form part of a prompt: the motion that takes its before to its after."""
