"use strict";
const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const getUnique = (values) => [...new Set(values)];
const createElement = (tag, properties = {}) => Object.assign(document.createElement(tag), properties);
const appendElement = (parent, tag, properties) => parent.appendChild(createElement(tag, properties));
