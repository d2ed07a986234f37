"""Writes docs/report.png. Run: PYTHONPATH=.:collections:tests python -m support.report_picture"""

import tempfile
from pathlib import Path

from ansible_collections.gpufleet.cluster.plugins.plugin_utils._report.files import render_report
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._validate.finding import Finding

from lab.layout import PROJECT
from support.browser import started
from support.reports import A100, H100, host, pod, report_of

UNHEALTHY = Finding(
    "health.unhealthy",
    "8 GPUs in the driver, expected gpu=8, allocatable gpu=7: the plugin marked 1 unhealthy",
    "Read `dmesg | grep NVRM` on the node, then drain and reboot it.",
)
HOSTS = (
    host("train-01", H100, 8, [UNHEALTHY], {"nvidia.com/gpu": 7}),
    host("research-01", A100, 2, gpu_replicas={"1g.5gb": 2}),
    host("infer-01", cards=4, gpu_replicas=4),
)
PODS = (
    pod("llm", "train-01", count=4),
    pod("notebook", "research-01", "mig-1g.5gb"),
    pod("tests", "research-01", "mig-1g.5gb", 2),
    pod("tuning", "research-01", "mig-3g.20gb"),
    *(pod(f"serve-{number}", "infer-01") for number in range(11)),
)

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, started() as browser:
        page = Path(folder, "report.html")
        page.write_text(render_report(report_of(*HOSTS, pods=PODS), "html"), "utf-8")
        browser.open(page, height=1090)
        browser.each("#age", "e.remove()")
        (PROJECT / "docs/report.png").write_bytes(browser.screenshot())
