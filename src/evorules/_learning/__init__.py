"""What both engines share: the learners' contracts, weights, scores and the compiler."""
