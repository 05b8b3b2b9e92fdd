func.func @main(%x: tensor<64x256xf32>, %weights: tensor<256x128xf32>) -> tensor<64x128xf32> {
  %zeros = arith.constant dense<0.0> : tensor<64x128xf32>
  %product = linalg.matmul ins(%x, %weights : tensor<64x256xf32>, tensor<256x128xf32>)
                           outs(%zeros : tensor<64x128xf32>) -> tensor<64x128xf32>
  %relu = arith.maximumf %product, %zeros : tensor<64x128xf32>
  return %relu : tensor<64x128xf32>
}
