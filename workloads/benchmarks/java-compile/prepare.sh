((classes)) || echo -version >arguments
for ((number = 0; number < classes; number++)); do
    sed "s/Words/Words$number/" "$here/Words.java" >"Words$number.java"
    echo "Words$number.java" >>arguments
done
