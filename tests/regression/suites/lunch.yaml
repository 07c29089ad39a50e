suite: no-free-lunch
subsets: valleys
budget: 6
algorithms: [no-revisit]
