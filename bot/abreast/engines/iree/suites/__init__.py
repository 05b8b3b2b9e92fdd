"""The formats of iree-test-suites, and the configs that IREE keeps for them. docs/iree-suites.md describes them."""
