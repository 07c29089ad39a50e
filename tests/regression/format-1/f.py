def loss(x):
    return float((x - 1) @ (x - 1))
