"""The schema of a spec's `aggregates`."""

from benchlock_compiler.spec.schema_parts import IDENTIFIER, SCALAR, enum, mapping, named, typed

MEMBER = mapping(
    {
        "of": typed("string", "`scenario.metric`, or another aggregate."),
        "matrix": named(
            "Of a matrix's scenarios, only those with these values.",
            {"type": "array", "items": {"type": SCALAR}, "minItems": 1},
            IDENTIFIER,
        ),
        "low": typed("number", "With `high`: the score that counts as 0, such as chance. Default: 0."),
        "high": typed("number", "The score that counts as 1, such as a baseline's."),
    },
    ("of",),
    type=["string", "object"],
)

AGGREGATE = mapping(
    {
        "mean": typed(
            "array",
            "Each is `scenario.metric`, another aggregate, or a mapping with one in `of`. "
            "A matrix's name, or a glob, stands for each match.",
            items=MEMBER,
            minItems=1,
        ),
        "by": typed("string", "An axis, such as `length`: one aggregate for each of its values.", pattern=IDENTIFIER),
        "weight": enum(
            "`size` is by number of items. `span` is by `high` less `low`, which gives a ratio of sums.",
            *("equal", "size", "span"),
        ),
        "scale": typed("number", "Multiplies the mean, as 100 does for an index. Default: 1.", exclusiveMinimum=0),
    },
    ("mean",),
)
