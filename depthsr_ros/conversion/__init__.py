"""Upscaling of recordings: bags, images and folders of images."""
