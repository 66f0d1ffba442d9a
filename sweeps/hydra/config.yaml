epochs: 5
optimizer:
  lr: 0.1
  clip: null
