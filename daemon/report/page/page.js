'use strict';

const UPDATE_MS = 2000;
const PATIENCE_MS = 4000;
const STALE_MS = 7000;

/** Whether the reader has a section open is the reader's business. */
function copyAttributes(/** @type {Element} */ shown, /** @type {Element} */ fresh) {
  for (const { name, value } of fresh.attributes) {
    if (name !== 'open' && shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  }
}

/** Changes only what differs, so that open sections, the scroll position and selected text stay. */
function update(/** @type {Node} */ shown, /** @type {Node} */ fresh) {
  if (!(shown instanceof Element && fresh instanceof Element)) {
    if (shown.nodeValue !== fresh.nodeValue) shown.nodeValue = fresh.nodeValue;
    return;
  }
  copyAttributes(shown, fresh);
  const freshIds = new Set([...fresh.children].map((child) => child.id));
  for (const child of [...shown.children]) {
    if (child.id && !freshIds.has(child.id)) child.remove();
  }
  const children = [...fresh.childNodes];
  children.forEach((child, place) => {
    const current = shown.childNodes[place] ?? null;
    const match = child.id
      ? [...shown.children].find((other) => other.id === child.id)
      : current?.nodeName === child.nodeName && !current.id && current;
    if (match !== current || !match) shown.insertBefore(match || child, current);
    if (match) update(match, child);
  });
  while (shown.childNodes.length > children.length) shown.lastChild.remove();
}

function ageText(/** @type {number} */ milliseconds) {
  const seconds = Math.round(milliseconds / 1000);
  return seconds < 120 ? `${seconds} seconds` : `${Math.round(seconds / 60)} minutes`;
}

function keepUpToDate() {
  let updatedAt = Date.now();
  let title = document.title;

  function showAge() {
    const age = Date.now() - updatedAt;
    const isStale = age > STALE_MS;
    const banner = document.getElementById('stale');
    banner.hidden = !isStale;
    banner.textContent = isStale
      ? `This page is stale: gpusoak has not answered for ${ageText(age)}. Don't rely on the verdict below. Check the daemon with: systemctl status gpusoak`
      : '';
    document.body.classList.toggle('stale', isStale);
    document.title = isStale ? 'STALE: gpusoak is not answering' : title;
  }

  async function fetchAndUpdate() {
    try {
      const response = await fetch(`${location.pathname}?watching`, { cache: 'no-store', signal: AbortSignal.timeout(PATIENCE_MS) });
      const page = new DOMParser().parseFromString(await response.text(), 'text/html');
      if (!response.ok || !page.documentElement.dataset.live) throw new Error('this is not the page of gpusoak');
      update(document.querySelector('main'), page.querySelector('main'));
      title = page.title;
      updatedAt = Date.now();
      // A burn-in has ended, and this is its result.
      if (page.documentElement.dataset.live === 'false') {
        clearInterval(ageTimer);
        return showAge();
      }
    } catch {
      // The page only grows older, which showAge() makes plain.
    }
    showAge();
    setTimeout(fetchAndUpdate, UPDATE_MS);
  }

  const ageTimer = setInterval(showAge, 1000);
  setTimeout(fetchAndUpdate, UPDATE_MS);
}

if (document.documentElement.dataset.live === 'true') keepUpToDate();
