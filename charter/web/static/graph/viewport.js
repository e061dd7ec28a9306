// Pans and zooms by changing one SVG transform, without rendering the graph again.

const PADDING = 32;
const SCALES = { min: 0.02, legible: 0.45, focused: 0.8, max: 2.5 };
const DRAG_THRESHOLD_PX = 4;

export class Viewport {
  #svg;
  #transform = { x: 0, y: 0, scale: 1 };

  attachTo(svg, signal) {
    if (svg === this.#svg) return;
    this.#svg = svg;
    svg.addEventListener("wheel", (event) => this.#handleWheel(event), { passive: false, signal });
    svg.addEventListener("pointerdown", (event) => this.#startDrag(event), { signal });
  }

  /** Fit the whole layout in the viewport or, if that would be illegible and `focus` is given, center on `focus`. */
  fitLayout({ width, height }, focus) {
    const box = this.#svg.getBoundingClientRect();
    const scale = Math.min(1.2, (box.width - 2 * PADDING) / width, (box.height - 2 * PADDING) / height);
    if (focus && scale < SCALES.focused) this.centerOn(focus, SCALES.focused);
    else this.centerOn({ x: width / 2, y: height / 2 }, scale);
  }

  centerOn({ x, y }, scale = Math.max(this.#transform.scale, SCALES.focused)) {
    const box = this.#svg.getBoundingClientRect();
    this.#setTransform({ x: box.width / 2 - x * scale, y: box.height / 2 - y * scale, scale });
  }

  panBy(deltaX, deltaY) {
    this.#setTransform({ ...this.#transform, x: this.#transform.x + deltaX, y: this.#transform.y + deltaY });
  }

  zoomBy(factor, origin = { x: this.#svg.clientWidth / 2, y: this.#svg.clientHeight / 2 }) {
    const { x, y, scale } = this.#transform;
    const ratio = Math.min(SCALES.max, Math.max(SCALES.min, scale * factor)) / scale;
    const scaleAround = (center, coordinate) => center - (center - coordinate) * ratio;
    this.#setTransform({ x: scaleAround(origin.x, x), y: scaleAround(origin.y, y), scale: scale * ratio });
  }

  #setTransform({ x, y, scale }) {
    this.#transform = { x, y, scale };
    this.#svg.querySelector(".scene").setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
    this.#svg.querySelector(".overview-labels").style.setProperty("--scale", scale);
    this.#svg.toggleAttribute("data-far", scale < SCALES.legible);
  }

  #handleWheel(event) {
    event.preventDefault();
    const box = this.#svg.getBoundingClientRect();
    // A pinch gesture arrives as a wheel event with `ctrlKey` and much smaller deltas.
    const factor = Math.exp(-event.deltaY * (event.ctrlKey ? 0.01 : 0.002));
    this.zoomBy(factor, { x: event.clientX - box.left, y: event.clientY - box.top });
  }

  #startDrag(startEvent) {
    const [svg, dragController] = [this.#svg, new AbortController()];
    let lastEvent = startEvent;
    const handleMove = (event) => {
      const [deltaX, deltaY] = [event.clientX - lastEvent.clientX, event.clientY - lastEvent.clientY];
      if (lastEvent === startEvent && Math.hypot(deltaX, deltaY) < DRAG_THRESHOLD_PX) return;
      // Pointer capture prevents the release from clicking the node under the pointer.
      svg.setPointerCapture(event.pointerId);
      this.panBy(deltaX, deltaY);
      lastEvent = event;
    };
    svg.addEventListener("pointermove", handleMove, { signal: dragController.signal });
    for (const eventType of ["pointerup", "pointercancel"])
      addEventListener(eventType, () => dragController.abort(), { signal: dragController.signal });
  }
}
