"""The audit history: sealed folders with audit.json and report.html, and a summary in each manifest."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC
from typing import Any

from pydantic import ValidationError

from naim_ray.errors import InputError
from naim_ray.io import manifest, storage
from naim_ray.serve.jobs.messages import Audit, AuditSummary, Job, Scale
from naim_ray.serve.jobs.records import RecordStore
from naim_ray.serve.jobs.store import now
from naim_ray.serve.problems import HttpError

KIND, VERSION = "audit-entry", 1
REPORT = "report.html"


def _scale(record: Mapping[str, Any]) -> Scale:
    link, target, settings = record["link"], record["target"], record["settings"]
    # Only an effect's wording names the class whose odds change.
    findings = (*record["attributes"].values(), *record.get("edits", {}).values())
    worded = (each.get("in_users_units", "").partition(" in ")[2] for each in findings)
    plain = target if link in ("identity", "log") else f"the odds of {target}"
    changed = next(filter(None, worded), plain)
    return Scale(
        link=link, target=target, output=settings["output"], method=settings["method"], changed=changed
    )


class AuditStore(RecordStore[AuditSummary]):
    what, record = "audit", manifest.MANIFEST

    def _read(self, name: str) -> AuditSummary:
        stored = manifest.read_manifest(self.folder(name), KIND, VERSION, verify=False)
        try:
            summary = AuditSummary.model_validate(stored)
        except ValidationError:
            raise InputError(f"{self.folder(name, self.record)} is damaged: it is incomplete.") from None
        return summary if summary.scale else self._completed(summary)

    def _completed(self, summary: AuditSummary) -> AuditSummary:
        """Fill in the scale from the audit's record. Summaries from the first release do not hold it."""
        from naim_ray.analysis.audit.record import read_audit

        with contextlib.suppress(InputError, KeyError, ValidationError):
            record = read_audit(self.folder(summary.id))
            for name, finding in summary.attributes.items():
                if finding.gap and (gap := record["attributes"][name]["gap"]):
                    finding.gap.scale, finding.gap.outcome = gap["scale"], gap["outcome"]
            summary.scale = _scale(record)
        return summary

    def add(self, job: Job, out: str, record: Mapping[str, Any], notices: Sequence[str] = ()) -> None:
        """Store a job's audit under the job's id, so that a job which is run again cannot add a second one."""
        if self.has(job.id):
            return
        facts: dict[str, Any] = {
            "id": job.id,
            "schedule": job.schedule,
            "table": job.request["table"],
            "finished": now(),
        }
        ratios = {name: each["impact"] for name, each in record.get("groups", {}).items() if "impact" in each}
        facts |= {"of_served_model": bool(job.model), "impact_ratios": ratios}
        summary = AuditSummary.model_validate(
            {**record, **facts, "scale": _scale(record), "notices": notices}
        )
        for file in ("audit.json", REPORT):
            storage.copy(storage.join(out, file), self.folder(job.id, file))
        manifest.seal(self.folder(job.id), KIND, VERSION, summary.model_dump(mode="json"))

    def whole(self, name: str) -> Audit:
        from naim_ray.analysis.audit.record import read_audit

        summary = self.get(name)
        try:
            manifest.read_manifest(self.folder(name), KIND, VERSION)
            return Audit(**dict(summary), record=dict(read_audit(self.folder(name))))
        except InputError as error:
            raise HttpError(409, str(error)) from None

    def scan(
        self, before: str | None = None, unreadable: list[str] | None = None
    ) -> Iterator[tuple[str, AuditSummary]]:
        """Yield the audits, starting with the one that finished last. Only the first page names unreadable ones."""
        found = super().scan(None, None if before else unreadable)
        audits = {f"{each.finished.astimezone(UTC):%Y%m%dT%H%M%S%f}-{name}": each for name, each in found}
        return ((key, audits[key]) for key in sorted(audits, reverse=True) if not before or key < before)

    def newest(self) -> dict[str, AuditSummary]:
        """Return the audit of each schedule that finished last."""
        return {audit.schedule: audit for audit in reversed(self.all()) if audit.schedule}
