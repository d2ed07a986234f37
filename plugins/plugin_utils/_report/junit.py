"""The report as JUnit XML: a test case for each host."""

from __future__ import annotations

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from .._text.table import table_lines
from .fleet_report import findings_by_host, playbook_of
from .report_types import Report
from .table import describe_finding, test_cells


def as_junit(report: Report) -> str:
    nodes, findings = report["nodes"], findings_by_host(report)
    counts = {"tests": str(len(nodes)), "failures": str(sum(not node["passed"] for node in nodes)), "errors": "0"}
    name = f"gpufleet.cluster.{playbook_of(report)}"
    root = Element("testsuites", counts)
    suite = SubElement(root, "testsuite", counts, name=name, timestamp=report["time"])
    suite.set("skipped", str(sum(node["state"] in ("not-measured", "out-of-service") for node in nodes)))
    SubElement(SubElement(suite, "properties"), "property", name="format", value=str(report["format"]))
    for node in nodes:
        case = SubElement(suite, "testcase", classname=name, name=node["host"])
        if (test := node["burn_in"] or node["job_test"]) and node["state"] == "not-measured":
            SubElement(case, "skipped", message=test["reason"])
        if node["state"] == "out-of-service":
            SubElement(case, "skipped", message=findings[node["host"]][0]["message"])
        output = table_lines(test_cells([node])) if test else []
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
