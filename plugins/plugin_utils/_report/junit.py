"""The report as JUnit XML: a test case for each host."""

from __future__ import annotations

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from .._text.table import table_lines
from .burn_in_table import burn_in_cells
from .fleet_report import findings_by_host
from .report_types import Report
from .table import describe_finding

SUITE, BURN_IN_SUITE = "gpufleet.cluster.validate", "gpufleet.cluster.burn_in"


def as_junit(report: Report) -> str:
    nodes, findings = report["nodes"], findings_by_host(report)
    counts = {"tests": str(len(nodes)), "failures": str(sum(not node["passed"] for node in nodes)), "errors": "0"}
    name = BURN_IN_SUITE if any(node["burn_in"] for node in nodes) else SUITE
    root = Element("testsuites", counts)
    suite = SubElement(root, "testsuite", counts, name=name, timestamp=report["time"])
    suite.set("skipped", str(sum(node["state"] in ("not-measured", "out-of-service") for node in nodes)))
    SubElement(SubElement(suite, "properties"), "property", name="format", value=str(report["format"]))
    for node in nodes:
        case = SubElement(suite, "testcase", classname=name, name=node["host"])
        if node["burn_in"] and node["state"] == "not-measured":
            SubElement(case, "skipped", message=node["burn_in"]["reason"])
        if node["state"] == "out-of-service":
            SubElement(case, "skipped", message=findings[node["host"]][0]["message"])
        output = table_lines(burn_in_cells([node])) if node["burn_in"] else []
        for finding in findings[node["host"]]:
            if finding["severity"] == "error":
                failure = SubElement(case, "failure", type=finding["id"], message=finding["message"])
                failure.text = describe_finding(finding)
            else:
                output.append(describe_finding(finding))
        if output:
            SubElement(case, "system-out").text = "\n".join(output)
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'
