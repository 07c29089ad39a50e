"""`optbench tune`: race parameter settings on training problems, and evaluate the winner on test problems."""
