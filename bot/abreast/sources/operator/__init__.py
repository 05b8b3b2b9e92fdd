"""`operator = "aten.mm.default"`: one aten operator, called with the `arguments` of the model."""
