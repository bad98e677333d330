# A sparse cloud for Nav2's costmaps and collision monitor.
/**:
  ros__parameters:
    # A costmap's cells are coarser than the camera's pixels, so upscaling would only add guesses.
    scale: 1
    cloud:
      # One point for each 2 x 2 input pixels: the nearest, so that a thin chair leg is still seen.
      stride: 2
      # On a sensor of 8 x 8 zones, every ray is needed.
      min_columns: 16
      keep_nearest: true
      # A hole filled with background would clear a real obstacle, and one with foreground mark a false one.
      include_filled: false
      organised: false
      max_rate_hz: 10.0
      # No range limit: the far wall is what clears the cells of someone who has walked off.
