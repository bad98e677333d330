# Cleans registered depth at its own size: RTAB-Map aborts when depth is larger than colour.
/**:
  ros__parameters:
    scale: 1
