"""Listing what a model without its examples still reveals about its training data, for whoever shares it."""

from collections.abc import Sequence

from naim_ray.bundle.model import Model
from naim_ray.data.word_counts import FEWEST_GROUPS

_LISTED = 20
_UNCOUNTED = (
    " This model counted rows and not groups, so a name that one large group repeats may be among them. "
    "Share it with --table to count the groups."
)


def _quoted(names: Sequence[str]) -> str:
    more = f" and {len(names) - _LISTED:,} more" if len(names) > _LISTED else ""
    return ", ".join(f'"{name}"' for name in names[:_LISTED]) + more


def rare_categories(model: Model) -> dict[str, list[str]]:
    """Return each column's categories of fewer than five rows. A column without an effect has no stored counts."""
    densities, found = model.additive.summary.get("density", {}), {}
    for column in model.schema.columns:
        if column.kind == "categorical" and column.name in densities:
            counts = zip(column.levels, densities[column.name]["counts"], strict=False)
            found[column.name] = [level for level, rows in counts if rows < FEWEST_GROUPS]
    return found


def _categories(model: Model) -> list[str]:
    by_column, found = rare_categories(model), []
    for column in (column for column in model.schema.columns if column.kind == "categorical"):
        sentence = f'The names of the {len(column.levels):,} categories of "{column.name}"'
        if column.name not in by_column:
            found.append(f"{sentence}, although the model does not use them: {_quoted(column.levels)}.")
            continue
        sentence += ", each with its effect and its number of rows."
        if rare := by_column[column.name]:
            sentence += (
                f" These rare ones have fewer than {FEWEST_GROUPS} rows, so their effects hint at those rows' "
                f"outcomes: {_quoted(rare)}."
            )
        found.append(sentence)
    return found


def _blocks(model: Model) -> list[str]:
    found = []
    for block in model.schema.blocks:
        if vocabulary := block.vocabulary:
            found.append(
                f'The vocabulary of "{block.column}": {len(vocabulary.words):,} words and '
                f"{len(vocabulary.pieces):,} pieces of words, each with its weight and its count."
                + (_UNCOUNTED if vocabulary.fewest_groups < FEWEST_GROUPS else "")
            )
        elif block.name in model.summaries:
            found.append(
                f'Averages and main directions of the codes of "{block.column}", but no single code.'
            )
    if model.autoencoder and model.image_info.has_decoder:
        found.append(
            "The autoencoder's weights. If its decoder was trained on these photos, it can draw pictures like them, "
            "and may have memorised some."
        )
    if model.eraser:
        found.append(
            "The remedy's eraser. If an earlier release fitted it to fewer photos than the code has numbers, someone "
            "who has a photo can tell whether it was one of those."
        )
    return found


def _records(model: Model) -> list[str]:
    found = []
    if data := model.about.get("data"):
        found.append(f'The table\'s name, "{data["table"]}", and the settings that it was read with.')
    if metrics := model.about.get("metrics"):
        subgroups = metrics["quality"]["subgroups"] if "quality" in metrics else []
        columns = list(dict.fromkeys(each["column"] for each in subgroups))
        found.append(
            "The test scores" + (f", also for the subgroups of {_quoted(columns)}." if columns else ".")
        )
    if model.about.get("edits"):
        found.append("The edits, with the reasons that were given for them.")
    return found


def remains(model: Model) -> list[str]:
    schema = model.schema
    found = ["The names of the columns" + (", and of the target's classes." if schema.classes else ".")]
    found += _categories(model)
    if numbers := [column.name for column in schema.columns if not column.is_discrete]:
        found.append(
            f"The lowest and highest value, some quantiles and a histogram of {_quoted(numbers)}. "
            "An extreme value belongs to one row."
        )
    if any(column.coordinate for column in schema.columns):
        found.append("A coarse map of the places near which at least five rows lie.")
    if model.additive.calibration:
        found.append(
            "The sorted errors of the held-out rows, for prediction intervals. None is linked to its row."
        )
    return [*found, *_blocks(model), *_records(model)]
