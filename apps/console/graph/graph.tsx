import { Maximize, ZoomIn, ZoomOut } from 'lucide-react';
import {
  type KeyboardEvent,
  type PointerEvent,
  type ReactNode,
  useLayoutEffect,
  useMemo,
  useRef,
  useState,
} from 'react';
import { IconButton } from '../ui/button.tsx';
import type { Tone } from '../ui/notice.tsx';
import { type Edge, computeLayout, type Point, type Size } from './layout.ts';
import './graph.css';

interface GraphProps {
  readonly label: string;
  /** The layout is recomputed when the identity of `ids` or `edges` changes. */
  readonly ids: readonly string[];
  readonly edges: readonly Edge[];
  readonly nodeSize: Size;
  readonly renderNode: (id: string) => ReactNode;
  readonly getEdgeTone?: (edge: Edge) => Tone;
  /** Buttons to show before the zoom controls. */
  readonly tools?: ReactNode;
  readonly selected?: string;
  readonly onSelect: (id: string) => void;
}

const ZOOM_SETTINGS = { min: 0.2, minInitial: 0.72, max: 1.5, step: 1.25 };
/** Nodes farther than this from the viewport are not rendered, so that large graphs stay fast. */
const OVERSCAN_PX = 400;
const DIRECTION_BY_KEY: Record<string, Point> = {
  ArrowLeft: { x: -1, y: 0 },
  ArrowRight: { x: 1, y: 0 },
  ArrowUp: { x: 0, y: -1 },
  ArrowDown: { x: 0, y: 1 },
};

/**
 * A graph that can be scrolled, dragged and zoomed. It is a single tab stop, and the arrow keys move between its nodes.
 */
export function Graph(props: GraphProps): ReactNode {
  const { label, ids, edges, nodeSize, renderNode, getEdgeTone, tools, selected, onSelect } = props;
  const { positions, paths, width, height } = useMemo(
    () => computeLayout(ids, edges, nodeSize),
    [ids, edges, nodeSize],
  );
  const viewportRef = useRef<HTMLDivElement>(null);
  const [viewport, setViewport] = useState({ x: 0, y: 0, width: 0, height: 0 });
  const [userZoom, setUserZoom] = useState<number>();
  const [focusedId, setFocusedId] = useState<string>();
  const fitZoom = Math.min(1, viewport.width / width, viewport.height / height);
  const zoom = Math.min(
    ZOOM_SETTINGS.max,
    Math.max(ZOOM_SETTINGS.min, userZoom ?? Math.max(fitZoom, ZOOM_SETTINGS.minInitial)),
  );
  const activeId = [focusedId, selected].find((id) => id !== undefined && positions.has(id)) ?? ids[0];

  const measureViewport = (): void => {
    const { scrollLeft, scrollTop, offsetWidth, offsetHeight } = viewportRef.current!;
    setViewport({ x: scrollLeft, y: scrollTop, width: offsetWidth, height: offsetHeight });
  };
  useLayoutEffect(() => {
    const observer = new ResizeObserver(measureViewport);
    observer.observe(viewportRef.current!);
    measureViewport();
    return () => observer.disconnect();
  }, []);
  useLayoutEffect(() => setFocusedId(undefined), [selected]);
  useLayoutEffect(() => {
    const container = viewportRef.current!;
    const node = container.querySelector<HTMLElement>('[tabindex="0"]');
    if (!node) return;
    if (container.contains(document.activeElement)) node.focus({ preventScroll: true });
    const [nodeRect, containerRect] = [node.getBoundingClientRect(), container.getBoundingClientRect()];
    if (nodeRect.left < containerRect.left || nodeRect.right > containerRect.right)
      container.scrollLeft += nodeRect.left - containerRect.left - (containerRect.width - nodeRect.width) / 2;
    if (nodeRect.top < containerRect.top || nodeRect.bottom > containerRect.bottom)
      container.scrollTop += nodeRect.top - containerRect.top - (containerRect.height - nodeRect.height) / 2;
  }, [activeId, zoom]);

  const onPointerMove = ({ buttons, pointerType, movementX, movementY }: PointerEvent): void => {
    if (buttons === 1 && pointerType === 'mouse') viewportRef.current!.scrollBy(-movementX, -movementY);
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    const direction = DIRECTION_BY_KEY[event.key];
    if (!direction || activeId === undefined) return;
    event.preventDefault();
    setFocusedId(findNearestNode(positions, positions.get(activeId)!, direction) ?? activeId);
  };
  const isNearViewport = ({ x, y }: Point): boolean =>
    Math.abs(x * zoom - viewport.x - viewport.width / 2) < viewport.width / 2 + OVERSCAN_PX &&
    Math.abs(y * zoom - viewport.y - viewport.height / 2) < viewport.height / 2 + OVERSCAN_PX;
  const edgePaths = useMemo(() => {
    const pathByTone = new Map<Tone, string>();
    for (const [index, edge] of edges.entries()) {
      const tone = getEdgeTone?.(edge) ?? 'plain';
      pathByTone.set(tone, `${pathByTone.get(tone) ?? ''}${paths[index]}m-5 -4l5 4l-5 4`);
    }
    return [...pathByTone].map(([tone, path]) => <path key={tone} d={path} data-tone={tone} />);
  }, [edges, paths, getEdgeTone]);

  return (
    <div className="graph" role="group" aria-label={label} style={{ height: Math.max(200, height + 48) }}>
      <div
        ref={viewportRef}
        className="graph-viewport"
        onScroll={measureViewport}
        onPointerMove={onPointerMove}
        onKeyDown={onKeyDown}
      >
        <div className="graph-canvas" style={{ width: Math.floor(width * zoom), height: Math.floor(height * zoom) }}>
          <div style={{ width, height, scale: zoom }}>
            <svg width={width} height={height} aria-hidden>
              {edgePaths}
            </svg>
            {ids
              .filter((id) => id === activeId || isNearViewport(positions.get(id)!))
              .map((id) => (
                <button
                  key={id}
                  type="button"
                  className="graph-node"
                  style={{ left: positions.get(id)!.x, top: positions.get(id)!.y, ...nodeSize }}
                  tabIndex={id === activeId ? 0 : -1}
                  aria-current={id === selected}
                  onClick={() => {
                    setFocusedId(id);
                    onSelect(id);
                  }}
                >
                  {renderNode(id)}
                </button>
              ))}
          </div>
        </div>
      </div>
      <div className="graph-tools">
        {tools}
        <IconButton label="Zoom out" icon={ZoomOut} onClick={() => setUserZoom(zoom / ZOOM_SETTINGS.step)} />
        <IconButton label="Zoom in" icon={ZoomIn} onClick={() => setUserZoom(zoom * ZOOM_SETTINGS.step)} />
        <IconButton label="Fit" icon={Maximize} onClick={() => setUserZoom(fitZoom)} />
      </div>
    </div>
  );
}

/** Returns the id of the closest node from `from` in `direction`. */
function findNearestNode(positions: ReadonlyMap<string, Point>, from: Point, direction: Point): string | undefined {
  let bestMatch: { id?: string; cost: number } = { cost: Infinity };
  for (const [id, { x, y }] of positions) {
    const forwardDistance = (x - from.x) * direction.x + (y - from.y) * direction.y;
    const lateralDistance = Math.abs((x - from.x) * direction.y + (y - from.y) * direction.x);
    // Horizontal distance dominates the cost, so up and down prefer the same column, and left and right never skip a
    // column.
    const cost =
      direction.x === 0 ? forwardDistance + lateralDistance * 1000 : forwardDistance * 1000 + lateralDistance;
    if (forwardDistance > 0 && cost < bestMatch.cost) bestMatch = { id, cost };
  }
  return bestMatch.id;
}
