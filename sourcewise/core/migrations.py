"""Every migration of data that an earlier release stored. Each is applied once, where the data is read."""

from typing import Any


def migrate_result(result: dict[str, Any]) -> dict[str, Any]:
    """Return one question's stored result in today's form.

    Release 0.1 named no `source`, so its evidence has to tell. It marked an outage only by the kind of its fault.
    """
    details = dict(result.get("details", {}))
    if result.get("error") is not None and "outage" not in details:
        details["outage"] = result.get("fault", {}).get("kind") != "format"
    cited = sorted({item["source"] for item in details.get("evidence", ())})
    return {**result, "details": details, "source": result.get("source") or " ".join(cited)}
