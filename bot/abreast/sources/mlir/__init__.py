"""`mlir = "model.mlir"`, as text or bytecode, and `modules`, which are compiled apart and linked."""
