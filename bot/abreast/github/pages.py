"""GitHub Pages."""

import os

import requests

from abreast.github.client import Client, GitHubError

_PAUSE_SECONDS, _MOST_LOOKS = 5, 120
_FAILURES = ("deployment_cancelled", "deployment_failed", "deployment_content_failed", "deployment_lost")


def would_disclose(client: Client) -> bool:
    """Whether anyone can read the site, though not the repository. A private repository's site is public by default."""
    if not client.get("")["private"]:
        return False
    return (client.find("/pages") or {}).get("public") is not False


def deploy(client: Client, artifact: int, version: str) -> str:
    """Gives the site's address. GitHub's own action cannot be told a version."""
    body = {"artifact_id": artifact, "pages_build_version": version, "oidc_token": _identity_token()}
    made = client.create("/pages/deployments", body, lambda: None)
    for _ in range(_MOST_LOOKS):
        status = client.get(f"/pages/deployments/{made['id']}")["status"]
        if status == "succeed":
            return str(made["page_url"])
        if status in _FAILURES:
            raise GitHubError(f"Pages ended the deployment with {status}. Check Settings > Pages, and run this again.")
        client.sleep(_PAUSE_SECONDS)
    raise GitHubError("Pages did not finish the deployment in ten minutes. Run this again.")


def _identity_token() -> str:
    url, token = (os.environ.get(f"ACTIONS_ID_TOKEN_REQUEST_{part}") for part in ("URL", "TOKEN"))
    if not url:
        raise GitHubError("This job cannot prove where it runs. Give its caller the permission `id-token: write`.")
    try:
        answer = requests.get(url, headers={"Authorization": f"Bearer {token}"}, timeout=60)
        answer.raise_for_status()
        return str(answer.json()["value"])
    except requests.RequestException as error:
        raise GitHubError(f"Actions gave no identity token ({type(error).__name__}). Run this again.") from None
