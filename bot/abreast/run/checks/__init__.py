"""The stage `check`. docs/outputs.md says what is compared with what."""
