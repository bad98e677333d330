# A cloud of the workspace for MoveIt's octomap, which is slow to update and has coarse cells.
/**:
  ros__parameters:
    scale: 2
    cloud:
      stride: 2
      keep_nearest: true
      # The octomap clears the space before each point, so none may be a guess.
      include_filled: false
      organised: false
      max_rate_hz: 5.0
      # No range limit: MoveIt's own max_range cuts a long ray short, and still clears along it.
