import json

from support.variables_page import PROJECT


def test_galaxy_importer_takes_every_module_filter_and_role_without_a_warning(run, tarball, tmp_path):
    # Its pass of ansible-lint takes over a minute, can only warn, and has the profile that `make lint` enforces.
    log = run("python", "-m", "galaxy_importer.main", tarball, cwd=tmp_path, GALAXY_IMPORTER_RUN_ANSIBLE_LINT="false")
    assert [line for line in log.stdout.splitlines() if line.startswith(("WARNING", "ERROR"))] == []

    contents = json.loads((tmp_path / "importer_result.json").read_text())["docs_blob"]["contents"]
    documented = {
        (each["content_type"], each["content_name"]) for each in contents if each["doc_strings"] or each["readme_html"]
    }
    kinds = {"module": "plugins/modules/*.py", "filter": "plugins/filter/*.yml", "role": "roles/*"}
    kinds |= {"lookup": "plugins/lookup/*.yml", "callback": "plugins/callback/*.py"}
    assert documented == {(kind, path.stem) for kind, files in kinds.items() for path in PROJECT.glob(files)}
