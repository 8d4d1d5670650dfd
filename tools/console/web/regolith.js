// Tracks in soil, and the sandbox's grains and force chains. Each is kept in its plot's own frame.
import { THREE } from "nicegui-scene";

const [GROUND, RUT, HEAP] = [0xb5ada2, 0x2b2620, 0xffffff].map((hex) => new THREE.Color(hex));
const [WEAK, STRONG] = [0xf5b95a, 0xff1428].map((hex) => new THREE.Color(hex));

function instances(geometry, material, rows, put) {
  const mesh = new THREE.InstancedMesh(geometry, material, rows.length);
  const [matrix, colour] = [new THREE.Matrix4(), new THREE.Color()];
  rows.forEach((row, index) => {
    put(row, matrix, colour);
    mesh.setMatrixAt(index, matrix);
    mesh.setColorAt(index, colour);
  });
  return mesh;
}

// The ground is drawn whole, so what lies under its surface is drawn on it, or through it.
function makeTracks({ cell, cells }) {
  const most = cells.reduce((value, row) => Math.max(value, Math.abs(row[3])), 1e-9);
  return instances(new THREE.PlaneGeometry(cell, cell), new THREE.MeshLambertMaterial(), cells, ([x, y, ground, rise], matrix, colour) => {
    matrix.makeTranslation(x, y, ground + Math.max(rise, 0) + 0.3 * cell);
    colour.lerpColors(GROUND, rise < 0 ? RUT : HEAP, Math.sqrt(Math.abs(rise) / most));
  });
}

function makeGrains({ balls }) {
  const material = new THREE.MeshLambertMaterial({ transparent: true, opacity: 0.35, depthTest: false, emissive: 0x303030 });
  return instances(new THREE.IcosahedronGeometry(), material, balls, ([x, y, z, radius], matrix, colour) => {
    matrix.makeScale(radius, radius, radius).setPosition(x, y, z);
    colour.set(0x8a8378);
  });
}

function makeChains({ chains }) {
  const colours = chains.flatMap((row) => {
    const colour = new THREE.Color().lerpColors(WEAK, STRONG, Math.sqrt(row[6])).toArray();
    return [...colour, ...colour];
  });
  const geometry = new THREE.BufferGeometry()
    .setAttribute("position", new THREE.Float32BufferAttribute(chains.flatMap((row) => row.slice(0, 6)), 3))
    .setAttribute("color", new THREE.Float32BufferAttribute(colours, 3));
  const lines = new THREE.LineSegments(geometry, new THREE.LineBasicMaterial({ vertexColors: true, transparent: true, depthTest: false }));
  lines.renderOrder = 1;
  return lines;
}

export class Plot extends THREE.Group {
  version = null;
  caption = "";

  constructor({ origin, axes }) {
    super();
    this.position.set(...origin);
    this.quaternion.setFromRotationMatrix(new THREE.Matrix4().makeBasis(...axes.map((axis) => new THREE.Vector3(...axis))));
  }

  show(news) {
    for (const child of this.children) [child.geometry, child.material, child].forEach((part) => part.dispose?.());
    this.clear().add(...(news.cells ? [makeTracks(news)] : [makeGrains(news), makeChains(news)]));
    this.version = news.version;
    this.caption = news.cells ? news.cells.length && `${news.cells.length} cells of tracks` : `${news.grains} grains`;
  }
}
