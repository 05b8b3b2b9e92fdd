// Attention weights: softmax(x · xᵀ ÷ 256), row by row.
func.func @main(%x: tensor<64x256xf32>) -> tensor<64x64xf32> {
  %zero = arith.constant 0.0 : f32
  %width = arith.constant dense<256.0> : tensor<64x64xf32>
  %tall = tensor.empty() : tensor<256x64xf32>
  %square = tensor.empty() : tensor<64x64xf32>
  %xt = linalg.transpose ins(%x : tensor<64x256xf32>) outs(%tall : tensor<256x64xf32>) permutation = [1, 0]
  %zeros = linalg.fill ins(%zero : f32) outs(%square : tensor<64x64xf32>) -> tensor<64x64xf32>
  %scores = linalg.matmul ins(%x, %xt : tensor<64x256xf32>, tensor<256x64xf32>)
                          outs(%zeros : tensor<64x64xf32>) -> tensor<64x64xf32>
  %scaled = arith.divf %scores, %width : tensor<64x64xf32>
  %weights = linalg.softmax dimension(1) ins(%scaled : tensor<64x64xf32>)
                                         outs(%square : tensor<64x64xf32>) -> tensor<64x64xf32>
  return %weights : tensor<64x64xf32>
}
