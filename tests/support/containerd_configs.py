"""Layouts of containerd's config, in each of which containerd 1 and 2 may obey different tables."""

from typing import NamedTuple

V1, V2, V3 = "cri", "io.containerd.grpc.v1.cri", "io.containerd.cri.v1.runtime"
IMPORTS = 'imports = ["FOLDER/conf.d/*.toml"]\n'


def systemd_runc(plugin):
    table = f'plugins."{plugin}".containerd.runtimes.runc'
    return f'[{table}]\nruntime_type = "io.containerd.runc.v2"\n[{table}.options]\nSystemdCgroup = true\n'


class Layout(NamedTuple):
    main: str
    imported: str
    # The table that a new handler belongs in. None where that containerd does not take the config.
    on_1_6: str | None
    on_2_1: str
    on_2_3: str | None  # read from containerd's source


LAYOUTS = {
    "no file": Layout("", "", V2, V2, V2),
    "docker's, with CRI on": Layout("disabled_plugins = []\n", "", V2, V2, V2),
    "no version, a plugin off": Layout('disabled_plugins = ["aufs"]\n', "", V1, V3, V2),
    "no version, old tables": Layout(systemd_runc(V1), "", V1, V3, V1),
    "no version, new tables": Layout(systemd_runc(V3), "", V1, V3, V3),
    "version 2": Layout(f"version = 2\n{systemd_runc(V2)}", "", V2, V2, V2),
    "version 2, new tables": Layout(f"version = 2\n{systemd_runc(V3)}", "", V2, V3, V3),
    "version 3": Layout(f"version = 3\n{systemd_runc(V3)}", "", None, V3, V3),
    "version 2, runc imported": Layout(f"version = 2\n{IMPORTS}", f"version = 2\n{systemd_runc(V2)}", V2, V2, V2),
    "version 3, runc imported": Layout(f"version = 3\n{IMPORTS}", f"version = 3\n{systemd_runc(V3)}", None, V3, V3),
    "version 2 imports 3": Layout(f"version = 2\n{IMPORTS}{systemd_runc(V2)}", "version = 3\n", None, V3, None),
    "version 2 imports new tables": Layout(f"version = 2\n{IMPORTS}", systemd_runc(V3), V2, V3, V2),
    "version 3 imports 2": Layout(f"version = 3\n{IMPORTS}", f"version = 2\n{systemd_runc(V2)}", None, V2, V3),
    "lower case": Layout(f"version = 2\n{systemd_runc(V2)}".replace("SystemdCgroup", "systemdcgroup"), "", V2, V2, V2),
}
