// Inside a notebook's frame, makes the frame as tall as its content.
if (window.frameElement) {
  new ResizeObserver(() => {
    frameElement.style.height = `${document.body.scrollHeight}px`;
  }).observe(document.body);
}
