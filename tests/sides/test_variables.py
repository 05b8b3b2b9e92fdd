from abreast.sides.variables import without_secrets


def test_secrets_are_known_by_their_names():
    secrets = ["GITHUB_TOKEN", "NPMTOKEN", "PGPASSWORD", "DEPLOY_KEY", "GH_PAT", "SSH_AUTH_SOCK", "AWS_ACCESS_KEY_ID"]
    secrets += ["GIT_CONFIG_COUNT", "GIT_CONFIG_KEY_0", "GIT_CONFIG_VALUE_0"]
    secrets += ["HF_TOKEN2", "API_KEYS"]
    plain = ["PATH", "LD_LIBRARY_PATH", "TOKENIZERS_PARALLELISM", "MAX_TOKENS", "CUDA_VISIBLE_DEVICES"]
    assert list(without_secrets(dict.fromkeys(secrets + plain, "x"))) == plain
