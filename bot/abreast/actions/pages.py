"""Publishing the dashboard on GitHub Pages."""

import tarfile
import tempfile
from pathlib import Path

from abreast.github import actions, pages
from abreast.github.client import Client
from abreast.history.project import Project
from abreast.history.views.dashboard import write_site
from abreast.schema.errors import InputError
from abreast.schema.settings.config import CONFIG_NAME


def pack(project: Project, client: Client, out: Path) -> None:
    """The site as Pages takes it."""
    if not project.config.history.public_dashboard and pages.would_disclose(client):
        raise InputError(
            f"{client.repository} is not public, but its Pages site is, so the dashboard was not published. "
            f"Make the site private, or set public-dashboard = true under [history] in {CONFIG_NAME}."
        )
    with tempfile.TemporaryDirectory() as folder, tarfile.open(out, "w") as archive:
        write_site(project.reader().history(), Path(folder), project.name, project.web_address)
        archive.add(folder, ".")
    # Pages may drop a second deployment of one version, and new figures come with no new commit on main.
    version = project.repository.find(f"refs/remotes/origin/{project.config.history.branch}")
    actions.write_outputs({"version": version or project.repository.resolve("HEAD")})
