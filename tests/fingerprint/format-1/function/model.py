def compute_distance(x, shift):
    return float(abs(x - shift).sum())
