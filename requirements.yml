---
# The collection itself needs no other. This one has the JSON callback that docs/automation.md describes.
collections:
  - name: ansible.posix
