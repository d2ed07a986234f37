"""Real apt and dnf in a temporary root, over the lab's stand-in packages."""

import os
import shutil
import subprocess
from dataclasses import replace

from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.apt import Apt
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.dnf import Dnf
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.installed import nvidia_packages
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.ownership import own_packages
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.repositories import Repository
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.transactions import install, rehearse
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.versions import version_order

from lab.build import driver_packages as packages
from lab.build import repositories
from lab.build.cache import cached
from lab.build.drivers import INPUTS
from lab.process import run, write
from support.cases import bare_facts, settings, survey

APT_CONFIG = """Dir "{root}";
Dir::State::status "{root}/var/lib/dpkg/status";
APT::Sandbox::User root;
DPkg::Options {{"--root={root}"; "--log=/dev/null"; "--force-unsafe-io";}};
DPkg::Post-Invoke {{"printenv NEEDRESTART_SUSPEND > /dev/null || touch {root}/restarted";}};
"""


def _without_scripts(listed):
    """They would run in a root that has no shell."""
    return [replace(package, after_install="", after_removal="") for package in listed]


def _build_for_apt(web):
    for name, newest in (("ubuntu", packages.UBUNTU_TODAY), ("ubuntu-later", packages.UBUNTU_LATER)):
        main, restricted = packages.ubuntu_main(newest), packages.ubuntu_restricted(newest, {})
        components = {"main": _without_scripts(main), "restricted": _without_scripts(restricted), "multiverse": []}
        repositories.apt_archive(web / name, "Ubuntu", "noble", components)
    repositories.flat_apt(web / "cuda/ubuntu2404/x86_64", _without_scripts(packages.nvidia_for_ubuntu({})))


def _build_for_dnf(web):
    vault = [*packages.rocky_kernel(packages.ROCKY_VAULT_KERNEL), *packages.rocky_headers(packages.ROCKY_VAULT_KERNEL)]
    repositories.dnf(web / "rocky", list(packages.rocky()))
    repositories.dnf(web / "vault", vault)
    repositories.dnf(web / "epel/9/Everything/x86_64", list(packages.epel()))
    repositories.dnf(web / "cuda/rhel9/x86_64", _without_scripts(packages.nvidia_for_rocky({})), epoch=3)


class Root:
    """A node, as far as its packages go. It runs `kernel`, and would boot the newest that it has."""

    def __init__(self, path, build):
        self.path, self.key = path, repositories.signing_key() / "public"
        self.web = cached(build.__name__.rpartition("_")[2], "building packages", [*INPUTS, self.key], build)
        self.facts = bare_facts("1eb8")
        for folder in ("var/tmp", "boot"):
            (path / folder).mkdir(parents=True)
        (path / "run").mkdir()
        (path / "lib").symlink_to("usr/lib")

    def kernels(self):
        return sorted((file.name.removeprefix("vmlinuz-") for file in self.path.glob("boot/*")), key=version_order)

    def reboot(self):
        self.facts["system"]["kernel"] = self.kernels()[-1]
        self.facts["driver"].update(state="absent", loaded_version=None)

    def load(self, version):
        self.facts["driver"].update(state="working", loaded_version=version, modules="open")

    def held(self):
        return sorted(name for name, package in self.manager.installed().items() if package["held"])

    def versions(self, word):
        return {name: package["version"] for name, package in self.manager.installed().items() if word in name}

    def work(self, **variables):
        installed = self.manager.installed()
        series = [name.removeprefix("linux-image-") for name in installed if name.startswith("linux-image-")]
        self.facts["system"].update(next_kernel=self.kernels()[-1], kernel_series=series)
        self.facts["platform"]["next_kernel_has_module"] = self.kernels()[-1] == self.facts["system"]["kernel"]
        self.facts["packages"] = nvidia_packages(installed)
        self.facts["own_packages"]["driver"] = own_packages(self.manager, "driver", installed)
        result = survey(self.facts, **{f"nvidia_driver_{name}": value for name, value in variables.items()})
        assert result["refusals"] == {}
        return result["work"]["driver"]

    def rehearse(self, **variables):
        return rehearse(self.manager, "driver", *self.job_and_keys(variables))

    def install(self, **variables):
        return install(self.manager, "driver", *self.job_and_keys(variables))

    def job_and_keys(self, variables):
        job = self.work(**variables)["details"]["packages"]
        mirrors = {
            "nvidia_driver_repository": f"file:{self.web}/cuda",
            "nvidia_driver_epel_repository": f"file:{self.web}/epel",
        }
        addresses = [Repository(**fields).resolved(settings() | mirrors) for fields in job["repositories"]]
        return job, dict.fromkeys(addresses, self.key.read_text())


class UbuntuRoot(Root):
    def __init__(self, path, monkeypatch, abi, secure_boot):
        super().__init__(path, _build_for_apt)
        for folder in ("var/lib/dpkg/updates", "var/lib/apt/lists/partial", "var/cache/apt/archives/partial"):
            (path / folder).mkdir(parents=True)
        for folder in ("etc/apt/apt.conf.d", "etc/apt/preferences.d", "var/log/apt"):
            (path / folder).mkdir(parents=True)
        write(path / "var/lib/dpkg/status", "")
        write(path / "etc/os-release", "ID=ubuntu\n")
        write(path / "apt.conf", APT_CONFIG.format(root=path))
        monkeypatch.setenv("APT_CONFIG", str(path / "apt.conf"))
        monkeypatch.setenv("DPKG_ROOT", str(path))
        self.manager = Apt(path)
        self.use_archive("ubuntu")
        self.apt_get("install", f"linux-image-6.8.0-{abi}-generic")
        self.facts["system"].update(distribution="ubuntu", release="24.04")
        self.facts["platform"]["secure_boot"] = secure_boot
        self.reboot()

    def use_archive(self, name):
        key = shutil.copy(self.key, self.path / "key.asc")
        write(self.path / "etc/apt/sources.list", f"deb [signed-by={key}] file:{self.web}/{name} noble main\n")
        (self.path / "etc/apt/sources.list.d/gpufleet-non-free.sources").unlink(missing_ok=True)
        self.apt_get("update")

    def apt_get(self, *arguments):
        environment = os.environ | {"NEEDRESTART_SUSPEND": "1"}
        subprocess.run(["apt-get", "-qqy", *arguments], env=environment, check=True, stdout=subprocess.DEVNULL)


class RockyRoot(Root):
    def __init__(self, path, version):
        super().__init__(path, _build_for_dnf)
        self.manager = Dnf(path)
        self.add_repository("rocky")
        plugins = path / "etc/dnf/plugins"  # by itself, dnf would keep the locks in this machine's own list
        write(
            path / "etc/dnf/dnf.conf", f"[main]\nbest=True\nmodule_platform_id=platform:el9\npluginconfpath={plugins}\n"
        )
        write(plugins / "versionlock.conf", f"[main]\nenabled=1\nlocklist={plugins}/versionlock.list\n")
        write(plugins / "versionlock.list", "")
        rpms = [file for file in self.web.glob(f"*/kernel-*{version}.rpm") if "devel" not in file.name]
        run("rpm", "--root", path, "--install", "--nosignature", *rpms)
        self.facts["system"].update(distribution="rocky", release="9.6", package_manager="dnf")
        self.reboot()

    def add_repository(self, name):
        write(self.path / f"etc/yum.repos.d/{name}.repo", f"[{name}]\nbaseurl=file:{self.web}/{name}\ngpgcheck=0\n")

    def dnf(self, *arguments):
        run("dnf", f"--installroot={self.path}", "-qy", *arguments)
