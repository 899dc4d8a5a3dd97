repo:
  namespace: tluforge
