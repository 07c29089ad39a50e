echo "$1" >> "$(dirname "$0")/calls"
echo "$1" -1
