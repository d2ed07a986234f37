"""The report as JUnit XML: a test case for each host."""

from __future__ import annotations

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from .fleet_report import findings_by_host
from .report_types import Report
from .table import describe_finding

SUITE = "gpufleet.cluster.validate"


def as_junit(report: Report) -> str:
    nodes, findings = report["nodes"], findings_by_host(report)
    counts = {"tests": str(len(nodes)), "failures": str(sum(not node["passed"] for node in nodes)), "errors": "0"}
    root = Element("testsuites", counts)
    suite = SubElement(root, "testsuite", counts, name=SUITE, timestamp=report["time"])
    SubElement(SubElement(suite, "properties"), "property", name="format", value=str(report["format"]))
    for node in nodes:
        case = SubElement(suite, "testcase", classname=SUITE, name=node["host"])
        warnings = []
        for finding in findings[node["host"]]:
            if finding["severity"] == "error":
                failure = SubElement(case, "failure", type=finding["id"], message=finding["message"])
                failure.text = describe_finding(finding)
            else:
                warnings.append(describe_finding(finding))
        if warnings:
            SubElement(case, "system-out").text = "\n".join(warnings)
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'
