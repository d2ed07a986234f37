---
scenario:
  test_sequence: [create, check, converge, idempotence, verify, destroy]
