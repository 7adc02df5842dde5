"""`tokenweir doctor`: prints each check with what it found."""

from dataclasses import asdict
from pathlib import Path

from ..client.checks import Diagnosis, diagnose
from ..config.loading import Sources
from ..core.counts import counted
from ..opencode.doctor.layers import Finding
from .output import print_result, printable


def show_checks(sources: Sources, as_json: bool) -> int:
    """Checks the working directory, and returns the exit code."""
    diagnosis = diagnose(sources, Path.cwd())
    findings = [asdict(finding) for finding in diagnosis.findings]
    result = {"ok": not diagnosis.failures, "checks": diagnosis.checks, "findings": findings}
    print_result(result, lambda _: _show(diagnosis), as_json)
    if diagnosis.failures:
        return 1
    return 0


def _show(diagnosis: Diagnosis) -> None:
    for check in diagnosis.checks:
        _show_check(check, [finding for finding in diagnosis.findings if finding.check == check])
    if diagnosis.failures:
        print(f"\n{counted(diagnosis.failures, 'problem')} to fix.")
    else:
        print("\nAll is well.")


def _show_check(check: str, findings: list[Finding]) -> None:
    if not any(finding.fails for finding in findings):
        print(f"ok    {check}")
    for finding in findings:
        label = "FAIL" if finding.fails else "note"
        print(f"{label}  {check}: {printable(finding.problem)}")
        if finding.fix:
            print(f"      fix: {printable(finding.fix)}")
