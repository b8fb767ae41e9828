from tests.ml_core.pacs.fixtures import archive, network, studies  # noqa: F401
