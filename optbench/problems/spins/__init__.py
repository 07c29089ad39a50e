"""Problems on spins: Ising lattices, max-cut and QUBO."""
