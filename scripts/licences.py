"""The installed packages and the licences that they declare, as a Markdown table."""

from importlib.metadata import Distribution, distributions


def licence(package: Distribution) -> str:
    declared = package.metadata
    classes = [
        each.rpartition(" :: ")[2] for each in declared.get_all("Classifier", []) if "License ::" in each
    ]
    named = declared.get("License-Expression") or ", ".join(classes) or declared.get("License")
    return (named or "see its files").strip().splitlines()[0][:80]


if __name__ == "__main__":
    print("| Package | Version | Licence |\n|---|---|---|")
    for package in sorted(distributions(), key=lambda each: each.name.lower()):
        print(f"| {package.name} | {package.version} | {licence(package)} |")
