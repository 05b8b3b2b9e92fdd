from abreast.contract import EngineContract


class TestOpenVino(EngineContract):
    engine = "openvino"
    options = ("static-shapes = false",)
