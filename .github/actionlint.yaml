# actionlint 1.7.12 is older than these, which GitHub's own validator accepts.
paths:
  .github/workflows/*.yml:
    ignore: ['property "workflow_(repository|sha)" is not defined']
