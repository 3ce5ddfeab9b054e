"""What a graph's inputs and outputs are called."""

from bpsearch.model.model import Model


def input_names(model: Model) -> dict[str, str]:
    """Each column's name in the graph: its own, unless an output has that."""
    stems = ("prediction", "probabilities", *(("low", "high") if model.level else ()))
    outputs = {stem + suffix for stem in stems for suffix in model.head.suffixes}
    names = {name: name for name in (*model.schema.inputs, *model.schema.names("exposure"))}
    for column in names.keys() & outputs:
        while names[column] in (*outputs, *names):
            names[column] = f"input_{names[column]}"
    return names
