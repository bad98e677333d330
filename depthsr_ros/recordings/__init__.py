"""One way to read a recording, be it a bag, a folder of images or one image: `opening.open_recording`."""
