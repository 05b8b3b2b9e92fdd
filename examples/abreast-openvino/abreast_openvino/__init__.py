"""OpenVINO on the CPU, as an engine for abreast."""
