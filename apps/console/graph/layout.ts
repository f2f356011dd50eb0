import { Graph, layout } from '@dagrejs/dagre';

export interface Size {
  readonly width: number;
  readonly height: number;
}

export interface Point {
  readonly x: number;
  readonly y: number;
}

export interface Edge {
  readonly from: string;
  readonly to: string;
}

export interface Layout extends Size {
  /** The top left corner of each node. */
  readonly positions: ReadonlyMap<string, Point>;
  /** The SVG path of each edge, in the order of the input edges. */
  readonly paths: readonly string[];
}

const MARGIN = 24;
const NODE_SPACING = { x: 48, y: 18 };
/**
 * Dagre routes edges around nodes, but its running time grows much faster than the graph, so larger graphs use a
 * simpler layout.
 */
const MAX_DAGRE_GRAPH_SIZE = { nodes: 60, edges: 120 };

/** Lays out an acyclic graph from left to right. */
export function computeLayout(ids: readonly string[], edges: readonly Edge[], nodeSize: Size): Layout {
  const isSmall = ids.length <= MAX_DAGRE_GRAPH_SIZE.nodes && edges.length <= MAX_DAGRE_GRAPH_SIZE.edges;
  const { positions, getBends } = isSmall
    ? layOutWithDagre(ids, edges, nodeSize)
    : layOutInColumns(ids, edges, nodeSize);
  const paths = edges.map((edge) => {
    const [from, to] = [positions.get(edge.from)!, positions.get(edge.to)!];
    const start = { x: from.x + nodeSize.width, y: from.y + nodeSize.height / 2 };
    return (isSmall ? buildCurvePath : buildElbowPath)([
      start,
      ...getBends(edge),
      { x: to.x, y: to.y + nodeSize.height / 2 },
    ]);
  });
  const corners = [...positions.values()];
  const bends = edges.flatMap(getBends);
  return {
    positions,
    paths,
    width: corners.reduce((maxX, { x }) => Math.max(maxX, x), 0) + nodeSize.width + MARGIN,
    height:
      [...corners.map(({ y }) => y + nodeSize.height), ...bends.map(({ y }) => y)].reduce((a, b) => Math.max(a, b), 0) +
      MARGIN,
  };
}

interface Placement {
  readonly positions: Map<string, Point>;
  readonly getBends: (edge: Edge) => Point[];
}

function layOutWithDagre(ids: readonly string[], edges: readonly Edge[], nodeSize: Size): Placement {
  // Dagre stores nodes in plain objects, where an id such as "constructor" is not a safe key.
  const keys = new Map(ids.map((id, index) => [id, `n${index}`]));
  const graph = new Graph();
  graph.setGraph({
    rankdir: 'LR',
    ranksep: NODE_SPACING.x,
    nodesep: NODE_SPACING.y,
    edgesep: NODE_SPACING.y,
    marginx: MARGIN,
    marginy: MARGIN,
  });
  // Dagre places the last inserted node at the top, so insert in reverse order.
  for (const key of [...keys.values()].reverse()) graph.setNode(key, { ...nodeSize });
  for (const { from, to } of edges.toReversed()) graph.setEdge(keys.get(from)!, keys.get(to)!, {});
  layout(graph);
  const getTopLeft = (id: string): Point => {
    const { x, y } = graph.node(keys.get(id)!) as Point;
    return { x: x - nodeSize.width / 2, y: y - nodeSize.height / 2 };
  };
  return {
    positions: new Map(ids.map((id) => [id, getTopLeft(id)])),
    // Dagre's points alternate between the space between columns and the columns themselves. Keep the latter, so that
    // an edge runs horizontally through each column that it crosses.
    getBends: ({ from, to }) =>
      (graph.edge(keys.get(from)!, keys.get(to)!) as { points: Point[] }).points
        .slice(1, -1)
        .filter((_point, index) => index % 2 === 1)
        .flatMap(({ x, y }) => [-1, 1].map((side) => ({ x: x + (side * nodeSize.width) / 2, y }))),
  };
}

/** Places the nodes in one column per topological level. */
function layOutInColumns(ids: readonly string[], edges: readonly Edge[], nodeSize: Size): Placement {
  const positions = computeLevels(ids, edges).flatMap((level, columnIndex) =>
    level.map(
      (id, rowIndex) =>
        [
          id,
          {
            x: MARGIN + columnIndex * (nodeSize.width + NODE_SPACING.x),
            y: MARGIN + rowIndex * (nodeSize.height + NODE_SPACING.y),
          },
        ] as const,
    ),
  );
  return { positions: new Map(positions), getBends: () => [] };
}

function computeLevels(ids: readonly string[], edges: readonly Edge[]): string[][] {
  const nodes = new Map(ids.map((id) => [id, { inDegree: 0, successors: [] as string[] }]));
  for (const { from, to } of edges) {
    nodes.get(from)!.successors.push(to);
    nodes.get(to)!.inDegree++;
  }
  const levels: string[][] = [];
  let level = ids.filter((id) => nodes.get(id)!.inDegree === 0);
  while (level.length > 0) {
    levels.push(level);
    level = level.flatMap((id) => nodes.get(id)!.successors).filter((id) => --nodes.get(id)!.inDegree === 0);
  }
  return levels;
}

/**
 * Builds a right-angled path, so that the edges of a large fan-out share one vertical segment. Curves would fill the
 * space between the columns.
 */
function buildElbowPath([from, to]: readonly Point[]): string {
  return `M${from!.x} ${from!.y}h${NODE_SPACING.x / 2}V${to!.y}H${to!.x}`;
}

function buildCurvePath(points: readonly Point[]): string {
  return points
    .map(({ x, y }, index) => {
      const previousPoint = points[index - 1];
      if (!previousPoint) return `M${x} ${y}`;
      const bend = Math.min(x - previousPoint.x, NODE_SPACING.x) / 2;
      return `C${previousPoint.x + bend} ${previousPoint.y} ${previousPoint.x + bend} ${y} ${previousPoint.x + 2 * bend} ${y}H${x}`;
    })
    .join('');
}
