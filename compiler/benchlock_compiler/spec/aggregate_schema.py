"""The schema of a spec's `aggregates`."""

from benchlock_compiler.spec.schema_parts import IDENTIFIER, enum, mapping, typed

AGGREGATE = mapping(
    {
        "mean": typed(
            "array",
            "Each is `scenario.metric` or another aggregate. A matrix's name, or a glob, stands for each match.",
            items={"type": "string"},
            minItems=1,
        ),
        "by": typed("string", "An axis, such as `length`: one aggregate for each of its values.", pattern=IDENTIFIER),
        "weight": enum("`equal` (the default), or `size`: by number of items.", "equal", "size"),
    },
    ("mean",),
)
