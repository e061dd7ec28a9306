name: charter
roots:
  - spec
