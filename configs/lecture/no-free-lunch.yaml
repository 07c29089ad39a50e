# Over all 729 functions from 6 points to 3 values, algorithms that never revisit a point perform equally.
# Over the unimodal functions (`valleys`) they do not.
suite: no-free-lunch
points: 6
values: 3
subsets: [all, valleys]
budget: 6
algorithms:
  in-order: {use: no-revisit, rule: in-order}
  near-best: {use: no-revisit, rule: near-best}
  far-from-best: {use: no-revisit, rule: far-from-best}
  revisiting: random-search
