"""The tests that every engine must pass. They need pytest. docs/write-an-engine.md explains them."""

from abreast.contract.engine_contract import EngineContract

__all__ = ["EngineContract"]
