# Add to .gitlab-ci.yml, and turn on "Pipelines must succeed" for merge requests.
lockstep:
  image: python:3.12
  interruptible: true
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: "0" # the merge needs the history
  before_script:
    - pip install "${LOCKSTEP_PACKAGE:?Set the variable LOCKSTEP_PACKAGE}"
    # Sign in to your cloud here, with a role that can only read.
  script:
    # In a fork's own pipeline, origin is the fork, whose branch is not the base.
    - test "$CI_PROJECT_ID" = "$CI_MERGE_REQUEST_PROJECT_ID" || { echo "Run this in the target project."; exit 1; }
    # A merge request's job fetches only its own ref.
    - git fetch origin "+refs/heads/$CI_MERGE_REQUEST_TARGET_BRANCH_NAME:refs/lockstep/base"
    # The first variable is set only in a merged results pipeline, where the second names a merge commit.
    - lockstep check --base refs/lockstep/base --head "${CI_MERGE_REQUEST_SOURCE_BRANCH_SHA:-$CI_COMMIT_SHA}"
